"""A book's genre, era and script. The lists of titles are model-labelled, and rough."""

from collections import Counter

# Wang et al. (2016) have three eras: to the Western Han; from the Eastern Han to the Northern and
# Southern dynasties; and the rest.
ANCIENT = """
    尚书 诗经 周易 易经 易传 周礼 仪礼 礼记 大戴礼记 春秋 左传 春秋左传 公羊传 春秋公羊传 谷梁传
    春秋谷梁传 论语 孟子 大学 中庸 孝经 尔雅 国语 战国策 逸周书 竹书纪年 穆天子传 山海经 楚辞 老子
    道德经 庄子 墨子 荀子 韩非子 管子 晏子春秋 商君书 慎子 公孙龙子 吕氏春秋 孙子 孙子兵法 孙膑兵法
    吴子 司马法 尉缭子 六韬 鬼谷子 黄帝内经 史记 淮南子 新语 新书 贾谊新书 春秋繁露 盐铁论 韩诗外传
    说苑 新序 列女传 法言 扬子法言 九章算术
"""
MEDIEVAL = """
    汉书 后汉书 三国志 宋书 魏书 前汉纪 后汉纪 华阳国志 吴越春秋 越绝书 水经注 洛阳伽蓝记 佛国记
    论衡 潜夫论 申鉴 白虎通义 人物志 列子 孔子家语 颜氏家训 齐民要术 世说新语 搜神记 搜神后记
    博物志 幽明录 西京杂记 高士传 文心雕龙 诗品 昭明文选 玉台新咏 说文解字 伤寒论 金匮要略
    针灸甲乙经 肘后备急方 难经
"""

# For the one collection that has no shelves by genre.
HISTORIES = """
    史记 汉书 后汉书 三国志 晋书 宋书 梁书 魏书 北齐书 周书 南史 北史 隋书 旧唐书 新唐书 旧五代史
    新五代史 宋史 辽史 金史 元史 明史 清史稿 资治通鉴 续资治通鉴 左传 国语 战国策 华阳国志 吴越春秋
    越绝书 贞观政要 南唐书 江南野史 明季北略 明季南略 三朝北盟会编 西夏书事
"""
FICTION = """
    三侠五义 三刻拍案惊奇 三遂平妖传 东周列国志 东游记 北游记 南游记 初刻拍案惊奇 二刻拍案惊奇 何典
    儒林外史 十二楼 喻世明言 警世通言 醒世恒言 孽海花 官场现形记 杨家将 水浒传 济公全传 海上花列传
    狄公案 红楼梦 绣云阁 绿野仙踪 老残游记 花月痕 镜花缘 雍正剑侠图 常言道 鬼神传
"""

# The Daoist canon is the unseen genre of Yu et al. (2019), so train/ has none of its scriptures.
# These are the ones that stand outside a Daoist shelf.
DAOIST = """
    云笈七签 悟真篇 抱朴子 黄庭经 阴符经 文昌孝经 老子想尔注 神仙传 列仙传 文始真经 关尹子 亢仓子
"""


def era(title: str, genre: str) -> str:
    if genre == "buddhist":  # translations span two eras, and a title does not say which
        return "mixed"
    if title in ANCIENT.split():
        return "ancient"
    if title in MEDIEVAL.split():
        return "medieval"
    return "later"


def genre_by_title(title: str) -> str:
    if title in HISTORIES.split():
        return "history"
    if title in FICTION.split() or title.endswith("演义"):
        return "fiction"
    return "general"


def is_daoist(title: str) -> bool:
    return title.startswith(tuple(DAOIST.split()))


def _in_standard(character: str, encoding: str) -> bool:
    return bool(character.encode(encoding, "ignore"))


def script(characters: str) -> str:
    """GB 2312 lists the modern simplified characters, and Big5 the modern traditional ones."""
    lead = 0
    for character, count in Counter(characters).items():
        lead += count * (_in_standard(character, "big5") - _in_standard(character, "gb2312"))
    return "traditional" if lead > 0 else "simplified"


def is_modern_form(character: str) -> bool:
    """True of 会 and 會, and false of the woodblock form 㑹."""
    return _in_standard(character, "gb2312") or _in_standard(character, "big5")
