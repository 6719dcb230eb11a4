"""The public collections, and the presets that choose among them."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from . import readers
from .readers import Book, shelved

NO_LICENCE = "none stated"


class Source(NamedTuple):
    repository: str  # on GitHub
    licence: str  # as the repository states it
    books: Callable[[Path], Iterator[Book]] | None = None  # None if it is not divided into books
    branch: str = ""

    def clone_command(self, clones: Path) -> list[str]:
        branch = ["--branch", self.branch] if self.branch else []
        address = f"https://github.com/{self.repository}"
        return ["git", "clone", "--depth", "1", *branch, address, str(clones / self.repository)]


CLASSICAL_MODERN = Source("NiuTrans/Classical-Modern", "MIT", readers.classical_modern)

_CORE_SHELVES = {
    "经书": "classics",
    "儒学": "classics",
    "正史": "history",
    "杂史": "history",
    "史评": "history",
    "地理": "history",
    "子书": "masters",
    "总集": "literature",
    "诗文集": "literature",
    "词曲": "literature",
    "笔记": "notes",
    "日用": "general",
    "类书": "general",
    "目录": "general",
    "述学": "general",
}
# For train/. Where two have the same paragraph, the earlier one keeps it.
TRAINING = (
    Source("ifcalm/chinese-classics", "Apache-2.0", readers.chinese_classics),
    CLASSICAL_MODERN,
    Source("mahavivo/core-books", NO_LICENCE, shelved(_CORE_SHELVES)),
    Source("tls-kr/tls-texts", "CC BY-SA 4.0", readers.tls_medicine),
    Source("chinese-poetry/chinese-poetry", "MIT", readers.poetry),
    Source("luoxuhai/chinese-novel", "MIT", readers.notebooks),
)

# For more/: the library 殆知閣, split into ten repositories.
_MORE_SHELVES = {
    "ru": {"*": "classics"},
    "history": {
        "*": "history",
        "地理": "gazetteer",
        "政书": "government",
        "职官": "government",
        "诏令奏议": "government",
        "目录": "criticism",
    },
    "zi": {"*": "notes"},
    "ji": {
        "*": "collected",
        "小说": "fiction",
        "演义": "fiction",
        "话本": "fiction",
        "文评": "criticism",
    },
    "poem": {"*": "poetry", "诗话": "criticism", "词话": "criticism"},
    "art": {"*": "criticism"},
    "yi": {"*": "divination"},
    "medicine": {"*": "medicine"},
    "fo": {"*": "buddhist"},
    "dao": {"*": "daoist"},
}
MORE = tuple(
    Source(f"wenyuange/{name}", NO_LICENCE, shelved(genres))
    for name, genres in _MORE_SHELVES.items()
)

# For dev/ and test/ alone.
DAOIST_CANON = Source("DaimaRuge/daozang-text", NO_LICENCE, readers.daoist_canon)
CCLUE = Source("Ethan-yt/CCLUE", "Apache-2.0")
WOODBLOCK = Source("kanripo/KR3j0038", NO_LICENCE, branch="WYG")  # 容齋隨筆 in the 四庫全書
EVALUATION = (DAOIST_CANON, CCLUE, WOODBLOCK)


class Preset(NamedTuple):
    training: tuple[Source, ...]
    more: tuple[Source, ...] = ()
    evaluation: tuple[Source, ...] = EVALUATION  # those that it insists on
    titles: tuple[str, ...] = ()  # if any, the only books to train on
    hash_bits: int = 33  # of the table of n-grams seen, which then takes 1 GiB

    @property
    def sources(self) -> tuple[Source, ...]:
        return (*self.training, *self.more, *self.evaluation)


_SMALL_TITLES = """
    左传 战国策 史记 三国志 梁书 北齐书 周书 贞观政要 论语 孟子 荀子 韩非子 淮南子 论衡 世说新语
    颜氏家训 搜神记 梦溪笔谈 酉阳杂俎 聊斋志异 陶庵梦忆 随园诗话
"""
PRESETS = {
    "small": Preset(
        (CLASSICAL_MODERN,), evaluation=(), titles=tuple(_SMALL_TITLES.split()), hash_bits=28
    ),
    "papers": Preset(TRAINING),
    "full": Preset(TRAINING, MORE),
}
