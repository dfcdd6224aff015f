"""The library's messages name its keywords. At the command line they should name the flags."""

import argparse
import re

#: The library's name for what a flag holds, where that is not the flag's own.
_ALSO = {
    "costs": ("cost",),
    "price": ("prices",),
    "sizes": ("size",),
    "subset": ("subsets",),
    "input_groups": ("groups",),
    "input_clusters": ("clusters",),
    "member_weights": ("weights",),
}
#: Quoted text is the user's, and "--flag (keyword=)" already names both.
_LEFT_ALONE = r"""(?<!\w)(?:'[^']*'|"[^"]*")|--[\w=-]+(?: \w+)? \(\w+=[^)]*\)|\S*\w[./]\w\S*"""
#: A keyword at the start, after words that introduce one, with an underscore, or with its value.
_KEYWORD = (
    r"(?P<lead>^|\(|\b(?:[Aa]|Give|both|and|or|in|so|lower|widen|Leave) )?"
    r"(?<![\w-])(?P<name>[a-z]+(?:_[a-z]+)*)(?P<value>=(?:'[^']*'|[\w.]*\w)?)?(?![\w-])"
)


def with_flags(message: str, args: argparse.Namespace) -> str:
    """The message with this command's flags for keywords, spelt as the user typed them.

    A plain word such as "budget" is taken for a keyword only if its flag was typed.
    """
    typed, flags = {word.partition("=")[0] for word in args.words}, {}
    for action in args.parser._actions:
        if action.option_strings and action.nargs != 0:
            spelt = [flag for flag in action.option_strings if flag in typed]
            for keyword in (action.dest, *_ALSO.get(action.dest, ())):
                flags[keyword] = (spelt or action.option_strings)[0]

    def replaced(match: re.Match[str]) -> str:
        flag, value = flags.get(match["name"]), match["value"] or ""
        if flag is None:
            return match[0]
        if not (value or "_" in match["name"] or (match["lead"] is not None and flag in typed)):
            return match[0]
        value = value[1:].strip("'")
        return f"{match['lead'] or ''}{flag} {value}".rstrip()

    return re.sub(f"{_LEFT_ALONE}|{_KEYWORD}", replaced, message)
