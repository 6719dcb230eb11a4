"""Short lines for training: headings, tables, a commentary's labels, and lone sentences.

Many corpora have only whole sentences that end in a mark, and a model would learn to rely on
that. So headings are made up from patterns, and filled with the corpus's own titles and names.
The lone sentences are there to tell them from.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, first_rows, last_rows, run_rows, spans
from ..text.characters import ENDS_SENTENCE, LIST_COMMA, from_codes, to_codes
from ..text.pairs import TITLES
from .corpus import Corpus
from .tokens import TOKEN

SAMPLE_SIZE = 8_000_000  # characters that the titles, names and sentences are taken from
CHARACTERS_PER_MADE_UP = 200  # one heading is made up for so many of those
REAL_HEADINGS_PER_MADE_UP = 4  # at most, where the corpus has real ones
LONGEST_TITLE = 16
LONGEST_ITEM = 6
LONGEST_SENTENCE = 12

# In a pattern, _ stands for a space and * for a note. One that is given twice is drawn twice as
# often.
_PATTERNS = """
    {title} {title} {title} {title} {title} {item} {item} {title}序 {title}{part} {title}卷{n}
    {title}卷{n} {title}卷第{n} {title}卷之{n} {title}第{n} {item}第{n} {title}{few}首 卷{n}
    卷之{n} 第{n}{unit} {era}{name}{role} {era}_{name}_{role} {era}_{name}_{role} {name}
    {era}{item}{role} {era}{name} {shelf} {item}{part} {section}第{n} {section}第{n}{item}
    卷{n}{section}第{n} {item}{life} {title}{genre} {item}{genre} {to}{name} {to}{name}{office}
    {to}{name}{office}{few}首 {to}{title} 送{name}{office}{goes}{item} {name}{life} {season}{mood}
    {season}{to}{name}{office} {to}{item}{few}绝 {title}卷{n}__{era}_{name}_{role}
    {title}第{n}_{title} 第{n}{unit}_{title} {table} {table} {table} {table} {table} {table}
    {few}{measure} 各{few}{measure} 各{few}{measure} {prepared}{few}{measure}
"""
_WORDS = {
    "part": "上 中 下 卷上 卷中 卷下 篇 目录 原序 自序 后序 跋 提要 并序",
    "section": "本纪 帝纪 列传 列传 世家 志 表 载记",
    "few": "二 三 四 五 六 八 十",
    "unit": "卷 章 回 篇",
    "era": "汉 魏 晋 梁 后魏 隋 唐 唐 宋 宋 宋 金 元 明 明 清 国朝",
    "role": "撰 撰 撰 撰 著 编 注 辑 校 疏 译 述 等撰 奉敕撰 校正",
    "genre": "行 行 歌 吟 曲 引 辞 怨 赋 记 铭 论 说 赞 颂",
    "to": "送 送 赠 赠 寄 和 答 酬 题 咏 忆 别 哭 呈 访 过 登 游 怀",
    "office": "侍御 员外 郎中 使君 少府 判官 秀才 处士 上人 舍人 学士 山人",
    "goes": "归 赴 之 游 还 入",
    "life": "传 墓志铭 行状 神道碑",
    "season": "春日 秋日 早春 晚秋 夏夜 冬夜 雨中 九日 除夕",
    "mood": "有感 即事 书怀 偶成 杂咏",
    "shelf": "钦定四库全书 提要 目录 序 自序 跋 凡例 附录 经部 史部 子部 集部",
    "measure": "两 两 两 钱 分 斤 升 合 枚 两半",
    "prepared": "切 炙 炒 去皮 去心 各等分 研",
    "surname": "王 李 张 刘 陈 杨 黄 赵 周 吴 徐 孙 朱 马 胡 郭 林 何 高 郑 罗 梁 谢 宋 唐 许 "
    "韩 冯 邓 曹 彭 曾 沈 苏 卢 蒋 蔡 叶 范 陆 袁 洪 顾 孔",
}
# What a commentary prints before each of its layers: 學而時習之注(…)音義(…)疏(…).
_LAYER_NAMES = "注 注 注* 注* 疏* 疏* 疏 传* 传 笺* 笺 音义* 音义*疏* 注*疏* 注*音义*疏* 传*笺*疏*"


class Pieces(NamedTuple):
    """Runs of tokens, end to end."""

    tokens: Array
    lengths: Array

    @staticmethod
    def join(*parts: Pieces) -> Pieces:
        return Pieces(
            np.concatenate([part.tokens for part in parts]),
            np.concatenate([part.lengths for part in parts]),
        )

    def draw(self, count: int, rng: np.random.Generator) -> Pieces:
        """So many of them at random, if there are any."""
        if not len(self.lengths):
            return self
        return self.select(rng.integers(len(self.lengths), size=count))

    def draw_lists(self, count: int, longest: int, rng: np.random.Generator) -> Pieces:
        """So many runs of neighbouring pieces, each as one piece of at most `longest` tokens."""
        if not len(self.lengths):
            return self
        edges = np.append(0, self.lengths.cumsum())
        starts = rng.choice(edges[:-1], count)
        sizes = rng.integers(1, longest + 1, count)
        lengths = edges[np.searchsorted(edges, starts + sizes, "right") - 1] - starts
        return Pieces(self.tokens[run_rows(starts, lengths)], lengths[lengths > 0])

    def select(self, which: Array) -> Pieces:
        rows = run_rows(first_rows(self.lengths)[which], self.lengths[which])
        return Pieces(self.tokens[rows], self.lengths[which])


def _unmarked(lines: list[str]) -> Pieces:
    """Tokens with no marks or pairs, from text in which _ is a space and * is a note."""
    text = "".join(lines)
    codes = to_codes(text)
    is_space = codes == ord("_")
    is_note = codes == ord("*")
    is_character = ~is_space & ~is_note
    owners = is_character.cumsum() - 1  # the character that each space or note follows

    tokens = np.zeros(is_character.sum(), TOKEN)
    tokens["code"] = codes[is_character]
    tokens["separator"] = -1
    np.add.at(tokens["space"], owners[is_space], 1)
    tokens["note"][owners[is_note]] = 1
    lengths = [len(line) - line.count("_") - line.count("*") for line in lines]
    return Pieces(tokens, np.array(lengths, np.int64))


def _numeral(number: int) -> str:
    digits = ["", *"一二三四五六七八九"]
    hundreds, tens, units = number // 100, number // 10 % 10, number % 10
    numeral = digits[hundreds] + "百" if hundreds else ""
    if tens:
        numeral += digits[tens] + "十" if number >= 20 else "十"
    return numeral + digits[units]


def _runs(first: Array, last: Array, longest: int) -> tuple[Array, Array]:
    """The starts and lengths of short runs, from where `first` holds to where `last` next does."""
    starts = np.flatnonzero(first)
    lasts = np.append(np.flatnonzero(last), len(last) + longest)
    lengths = lasts[np.searchsorted(lasts, starts)] + 1 - starts
    return starts[lengths <= longest], lengths[lengths <= longest]


def _titles(tokens: Array) -> tuple[Pieces, Pieces]:
    """What stands in 《》: the plain titles, and those that have a ·."""
    tags = tokens["title"]
    starts, lengths = _runs(TITLES.opens(tags), ~TITLES.spans_gap(tags), LONGEST_TITLE)
    titles = Pieces(tokens[run_rows(starts, lengths)], lengths)
    dots_so_far = np.append(0, (tokens["separator"] > 0).cumsum())
    has_dot = dots_so_far[starts + lengths] > dots_so_far[starts]
    return titles.select(~has_dot), titles.select(has_dot)


def _citations(tokens: Array) -> Pieces:
    """A line that names a book and its chapter is no heading: it is 《漢書·藝文志》."""
    _, citations = _titles(tokens)
    for name in ("quotation", "heading", "space", "note"):
        citations.tokens[name] = 0
    ends = last_rows(citations.lengths)
    citations.tokens["mark"][ends] = 0
    citations.tokens["paragraph_end"][ends] = 1
    return citations


def _titles_and_items(tokens: Array) -> tuple[list[str], list[str]]:
    """The plain titles, and what stands between two 、, which is often a name."""
    text = from_codes(tokens["code"])
    marks = tokens["mark"]
    titles = tokens["title"]
    plain, _ = _titles(tokens)
    found_titles = [from_codes(plain.tokens["code"][rows]) for rows in spans(plain.lengths)]

    starts, lengths = _runs(np.roll(marks == LIST_COMMA, 1), marks > 0, LONGEST_ITEM)
    listed = (marks[starts + lengths - 1] == LIST_COMMA) & (titles[starts] <= 0)
    found_items = [text[i : i + n] for i, n in zip(starts[listed], lengths[listed], strict=True)]
    return found_titles or found_items, found_items or found_titles


def _made_up_headings(tokens: Array, rng: np.random.Generator) -> Pieces:
    titles, items = _titles_and_items(tokens)
    choices = {name: words.split() for name, words in _WORDS.items()}
    choices |= {"title": titles, "item": items}

    patterns = _PATTERNS.split()
    lines = []
    for _ in range(len(tokens) // CHARACTERS_PER_MADE_UP if titles else 0):
        words = {name: options[rng.integers(len(options))] for name, options in choices.items()}
        given_name = from_codes(tokens["code"][rng.integers(len(tokens), size=rng.integers(1, 3))])
        words["name"] = words["surname"] + given_name
        words["n"] = _numeral(int(np.exp(rng.uniform(0, 5.5))))
        # A row of a table, such as a prescription's: 艾葉　　阿膠(二兩)　　當歸
        first = rng.integers(len(items))
        cells = items[first : first + rng.integers(1, 6)]
        words["table"] = "__".join(cell + "*" * (rng.random() < 0.5) for cell in cells)
        lines.append(patterns[rng.integers(len(patterns))].format(**words))

    headings = _unmarked(lines)
    headings.tokens["heading"] = 1
    headings.tokens["paragraph_end"][last_rows(headings.lengths)] = 1
    return headings


def _lone_sentences(tokens: Array) -> Pieces:
    ends_sentence = ENDS_SENTENCE[tokens["mark"]]
    stops = ends_sentence | (tokens["paragraph_end"] > 0)
    starts, lengths = _runs(np.roll(stops, 1), stops, LONGEST_SENTENCE)
    whole = ends_sentence[starts + lengths - 1]
    sentences = Pieces(tokens[run_rows(starts[whole], lengths[whole])], lengths[whole])
    sentences.tokens["quotation"] = -1  # it may have been part of one
    sentences.tokens["paragraph_end"][last_rows(sentences.lengths)] = 1
    return sentences


class ShortLines:
    """Stocks of each kind, made once for a run."""

    def __init__(self, corpus: Corpus, rng: np.random.Generator) -> None:
        tokens = corpus.paragraphs().sample(SAMPLE_SIZE).read()
        made_up = _made_up_headings(tokens, rng)
        chosen = rng.permutation(np.flatnonzero(corpus.is_heading))
        real = corpus.select(np.sort(chosen[: REAL_HEADINGS_PER_MADE_UP * len(made_up.lengths)]))
        self.headings = Pieces.join(made_up, Pieces(real.read(), real.lengths))
        self.sentences = _lone_sentences(tokens)
        self.citations = _citations(tokens)
        self.layer_names = _unmarked(_LAYER_NAMES.split())
        self.layer_names.tokens["quotation"] = -1
        self.layer_names.tokens["heading"] = -1
