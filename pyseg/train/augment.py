"""What real books have and a corpus of clean paragraphs lacks, made up from that corpus.

Its lines are all whole sentences that end in a mark. A model would learn to rely on that.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pyseg_kernels import Array
from pyseg_kernels.reference.sequences import first_rows

from ..text.characters import ENDS_SENTENCE, LIST_COMMA, from_codes, to_codes
from ..text.pairs import TITLES

JOINED_SHORT, JOINED_LONG, SHORT = 0.7, 0.1, 24  # the chance that a line runs on, by its length
BROKEN_OFF = 0.06  # the share of cuts that are passed off as a passage's real start or end
DAMAGED = 0.004  # the share of characters that go missing
DAMAGE = to_codes("□\ufffd")  # as editions print that, and as a character outside the vocabulary
CHARACTERS_PER_LINE = 600  # one heading and one lone sentence are added for so many

# Patterns and their parts, between spaces. One that is given twice is drawn twice as often.
_HEADINGS = (
    "{title} {title} {title} {title} {title} {item} {item} {title}序 {title}{part} {title}卷{n} {title}卷{n} "
    "{title}卷第{n} {title}卷之{n} {title}第{n} {item}第{n} {title}{few}首 卷{n} 卷之{n} 第{n}{unit} "
    "{era}{name}{role} {era}{name}{role} {era}{item}{role} {name} {era}{name} {shelf} {item}{part} "
    "{section}第{n} {section}第{n}{item} 卷{n}{section}第{n} {item}{life} "
    "{title}{genre} {item}{genre} {to}{name} {to}{name}{office} {to}{name}{office}{few}首 {to}{title} "
    "送{name}{office}{goes}{item} {name}{life} {season}{mood} {season}{to}{name}{office}"
)
_PARTS = {
    "heading": _HEADINGS,
    "part": "上 中 下 卷上 卷中 卷下 篇 目录 原序 自序 后序 跋 提要 并序",
    "section": "本纪 帝纪 列传 列传 世家 志 表 载记",
    "few": "二 三 四 五 六 八 十",
    "unit": "卷 章 回 篇",
    "era": "汉 魏 晋 梁 后魏 隋 唐 唐 宋 宋 宋 金 元 明 明 清 国朝",
    "role": "撰 撰 撰 撰 著 编 注 辑 校 疏 译 述 等撰 奉敕撰",
    "genre": "行 行 歌 吟 曲 引 辞 怨 赋 记 铭 论 说 赞 颂",
    "to": "送 送 赠 赠 寄 和 答 酬 题 咏 忆 别 哭 呈 访 过 登 游 怀",
    "office": "侍御 员外 郎中 使君 少府 判官 秀才 处士 上人 舍人 学士 山人",
    "goes": "归 赴 之 游 还 入",
    "life": "传 墓志铭 行状 神道碑",
    "season": "春日 秋日 早春 晚秋 夏夜 冬夜 雨中 九日 除夕",
    "mood": "有感 即事 书怀 偶成 杂咏",
    "shelf": "钦定四库全书 提要 目录 序 自序 跋 凡例 附录 经部 史部 子部 集部",
}
_SURNAMES = (
    "王李张刘陈杨黄赵周吴徐孙朱马胡郭林何高郑罗梁谢宋唐许韩冯邓曹彭曾沈苏卢蒋蔡叶范陆袁洪顾孔"
)


class Passages(NamedTuple):
    """B passages laid end to end, ready to be framed."""

    codes: Array  # [N]
    labels: Array  # [N, 3]: the mark, and the tags for quotations and titles
    lengths: Array  # [B]
    opens: Array  # [B]
    closes: Array  # [B]


def run_together(starts: Array, lengths: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Join some neighbouring paragraphs, above all short ones, as verse is often printed."""
    chance = np.where(np.maximum(lengths[:-1], lengths[1:]) <= SHORT, JOINED_SHORT, JOINED_LONG)
    joined = (rng.random(len(chance)) < chance) & (starts[:-1] + lengths[:-1] == starts[1:])
    first = np.flatnonzero(np.append(True, ~joined))
    return starts[first], np.add.reduceat(lengths, first)


def _numeral(number: int) -> str:
    digits = ["", *"一二三四五六七八九"]
    hundreds, tens, units = number // 100, number // 10 % 10, number % 10
    ten = digits[tens] * (number >= 20) + "十" if tens else ""
    return (digits[hundreds] + "百" if hundreds else "") + ten + digits[units]


def _runs(first: Array, last: Array, longest: int) -> list[slice]:
    """From each place where `first` holds to the next where `last` does, if that is near enough."""
    starts, lasts = np.flatnonzero(first), np.append(np.flatnonzero(last), len(last) + longest)
    stops = lasts[np.searchsorted(lasts, starts)] + 1
    return [
        slice(start, stop)
        for start, stop in zip(starts, stops, strict=True)
        if stop - start <= longest
    ]


def _lone_lines(passages: Passages, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """The codes and labels of made-up headings, and of short sentences to tell them from."""
    text, marks = from_codes(passages.codes), passages.labels[:, 0]
    inner = np.ones(len(text), bool)  # whether the character before is in the same passage
    inner[first_rows(passages.lengths)] = False

    def clauses(after: Array, until: Array, longest: int) -> list[slice]:
        found = _runs(inner & np.roll(after, 1), until, longest)
        return [run for run in found if inner[run].all()]

    before, at, after = TITLES.depths[np.maximum(passages.labels[:, 2], 0)].T
    titles = [text[run] for run in _runs(at > before, at > after, 16) if inner[run][1:].all()]
    listed, stops = marks == LIST_COMMA, ENDS_SENTENCE[marks]
    items = [
        text[run] for run in clauses(listed, marks > 0, 6) if listed[run][-1] and not at[run].any()
    ]
    sentences = clauses(stops, stops, 12)
    choices = {name: options.split() for name, options in _PARTS.items()}
    choices |= {"title": titles or items, "item": items or titles}
    for _ in range(len(text) // CHARACTERS_PER_LINE * bool(choices["title"] and sentences)):
        parts = {name: options[rng.integers(len(options))] for name, options in choices.items()}
        given = (text[place] for place in rng.integers(len(text), size=rng.integers(1, 3)))
        name = _SURNAMES[rng.integers(len(_SURNAMES))] + "".join(given)
        number = _numeral(int(np.exp(rng.uniform(0, 5.5))))
        heading = parts["heading"].format(name=name, n=number, **parts)
        yield to_codes(heading), np.zeros((len(heading), 3), np.int8)
        sentence = sentences[rng.integers(len(sentences))]
        labels = passages.labels[sentence].copy()
        labels[:, 1] = -1  # it may have been part of a quotation
        yield passages.codes[sentence], labels


def broken_off(edges: Array, rng: np.random.Generator) -> Array:
    """Whether each edge is a real one, or is passed off as one."""
    return edges | (rng.random(len(edges)) < BROKEN_OFF)


def augment(passages: Passages, rng: np.random.Generator) -> Passages:
    """The passages, some damaged or broken off, and then some lines that stand alone."""
    codes, labels, lengths, opens, closes = passages
    codes = np.where(rng.random(len(codes)) < DAMAGED, rng.choice(DAMAGE, len(codes)), codes)
    opens, closes = broken_off(opens, rng), broken_off(closes, rng)
    parts = [Passages(codes, labels, lengths, opens, closes)]
    whole = np.ones(1, bool)
    for codes, labels in _lone_lines(passages, rng):
        parts.append(Passages(codes, labels, np.array([len(codes)]), whole, whole))
    return Passages(*map(np.concatenate, zip(*parts, strict=True)))
