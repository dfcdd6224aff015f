import argparse
import subprocess
import sys
from dataclasses import fields

from bayes_pe import read_votes
from bayes_pe.answers.scheme import Reading
from bayes_pe.cli import input as flags
from bayes_pe.readers.columns.options import Options


def parse(*words):
    parser = argparse.ArgumentParser()
    parser.add_argument("--abstain", default="skip")
    flags.add_input_options(parser)
    return parser.parse_args(words)


def test_every_option_has_a_flag():
    keywords = {field.name for kind in (Options, Reading) for field in fields(kind)}
    keywords -= {"reading", "policy", "for_labels", "scored", "words"}
    assert {name.removeprefix("input_") for name in vars(parse())} == keywords
    assert flags.read_options(parse()) == {}


def test_flags_reach_the_reader(save):
    path = save("key,site,u,v,w\nx,north,x,X,oops\nX,south,X,X,x\n")
    args = parse(
        *("--truth", "key", "--group", "site", "--columns", "u,v", "--columns", "w"),
        *("--failure", "oops", "--exact", "--anonymous"),
    )
    votes = read_votes(path, **flags.read_options(args))
    assert (votes.accuracy(), votes.members, votes.n_members) == (0.75, None, 3)


def test_only_a_truth_that_is_a_file_is_an_input_path(save):
    path = save("id,truth\n")
    assert flags.input_paths(parse("--truth", str(path))) == [path]
    assert flags.input_paths(parse("--truth", "gold")) == []


def test_the_flags_need_only_the_standard_library():
    code = "import runpy, sys; runpy.run_path(sys.argv[1]); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, flags.__file__]).returncode == 0
