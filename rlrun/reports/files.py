"""Tells an earlier report's files, which a new one replaces, from the user's own."""

import itertools
import re
from pathlib import Path

SIGNATURE = "rlrun report"

PAGE = rb"<!doctype html>.{,400}<title>[^<]*: rlrun report</title>"
TABLE = rb"A run's score is .{,1000}Interquartile mean \(IQM\) over [^\n]*\n"
# Before format 3 a figure had no signature. It is known by its width of 6.75 inches.
OURS = {
    ".html": rb"\s*" + PAGE,
    ".htm": rb"\s*" + PAGE,
    ".csv": rb"rank,setting,objective,seeds,iqm,",
    ".tex": rb"% " + TABLE + rb"% It needs .*\\end\{tabular\}(\n% Caution: [^\n]*)*\s*\Z",
    ".md": rb"\| (Environment|Method) \|[^\n]*\n(\|[^\n]*\n)+\s*"
    + TABLE
    + rb"(\n> \*\*Caution: [^\n]*\n)*\s*\Z",
    ".pdf": rb"%PDF.*(rlrun report|/MediaBox \[ 0 0 486 .*Matplotlib)",
    ".png": rb".PNG(.*rlrun report|.{12}\0\0\x07\xe9.*Matplotlib)",
}


def may_replace(path: Path) -> bool:
    try:
        content = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return True
    except OSError:
        return False
    return not content or bool(re.match(OURS[path.suffix.lower()], content, re.DOTALL))


def free_path(path: Path) -> Path:
    """The first of `path`, NAME-2, NAME-3 and so on that is no file of the user's."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(each for each in itertools.chain([path], numbered) if may_replace(each) or not each.exists())
