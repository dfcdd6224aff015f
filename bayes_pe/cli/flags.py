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
#: A keyword as Python writes it, which no plain word can be taken for.
_KEYWORD = r"(?<![\w-])(?P<name>[a-z]+(?:_[a-z]+)+|[a-z]+(?==))(?:=(?P<value>'[^']*'|[\w.]*\w)?)?"


def with_flags(message: str, args: argparse.Namespace, argument: str | None = None) -> str:
    """The message with this command's flags for keywords, spelt as the user typed them.

    `argument` is as in `InputError`. It stays as it is unless its flag was typed, since its value
    may have come from a file.
    """
    typed, flags = {word.partition("=")[0] for word in args.words}, {}
    for action in args.parser._actions:
        if action.option_strings and action.nargs != 0:
            spelt = [flag for flag in action.option_strings if flag in typed]
            for keyword in (action.dest, *_ALSO.get(action.dest, ())):
                flags[keyword] = (spelt or action.option_strings)[0]

    def replaced(match: re.Match[str]) -> str:
        if match["name"] not in flags:
            return match[0]
        value = (match["value"] or "").strip("'")
        return f"{flags[match['name']]} {value}".rstrip()

    if argument is not None and flags.get(argument) in typed:
        message = flags[argument] + message.removeprefix(argument)
    return re.sub(f"{_LEFT_ALONE}|{_KEYWORD}", replaced, message)
