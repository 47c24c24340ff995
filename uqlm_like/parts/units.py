"""The units that a number can carry, and how they convert."""

from fractions import Fraction
from typing import NamedTuple


class Unit(NamedTuple):
    dimension: str
    """Only units of one dimension convert into each other. Each currency is its own."""
    size: Fraction


# The dimension, the size, and the spellings. A word may also take a plural ending.
_TABLE = """
dollar 1 $ US$ USD dollar 美元
dollar 1/100 ¢ cent
euro 1 € EUR euro 欧元
sterling 1 £ GBP 英镑
yuan 1 ¥ ￥ CNY RMB yuan 元
yen 1 JPY yen 日元 円
rupee 1 ₹ INR rupee
franc 1 CHF franc franken
ratio 1/100 % ％ percent prozent
time 1/1000 ms millisecond
time 1 sec second sekunde 秒
time 60 min minute 分钟
time 3600 h hr hrs hour stunde 小时
time 86400 day calendarday tag tage 天
workday 1 workday businessday workingday werktag werktage 个工作日
time 604800 week woche 周
calendar 1 month monat monate 个月
calendar 12 year jahr jahre 年
length 1/1000 mm millimeter millimetre 毫米
length 1/100 cm centimeter centimetre zentimeter 厘米
length 1 m meter metre 米
length 1000 km kilometer kilometre 公里 千米
length 0.0254 inch inches
length 0.3048 ft foot feet
length 0.9144 yd yard
length 1609.344 mi mile
mass 1/1000000 µg mcg microgram
mass 1/1000 mg milligram milligramm 毫克
mass 1 g gram gramm 克
mass 1000 kg kilo kilogram kilogramm 公斤 千克
mass 28.349523125 oz ounce
mass 453.59237 lb lbs pound
volume 1/1000 ml mL milliliter millilitre 毫升
volume 1 l L liter litre 升
gallon 1 gal gallon
speed 1 km/h kph
speed 1.609344 mph
celsius 1 °C ℃ celsius
fahrenheit 1 °F ℉ fahrenheit
power 1/1000 mW milliwatt
power 1 W watt
power 1000 kW kilowatt
power 1000000 MW megawatt
data 1000 kB KB kilobyte
data 1000000 MB megabyte
data 1000000000 GB gigabyte
data 1000000000000 TB terabyte
data 125000 Mb megabit
data 125000000 Gb gigabit
before_christ 1 BC BCE
common_era 1 AD CE
"""
UNITS = {
    spelling: Unit(dimension, Fraction(size))
    for dimension, size, *spellings in map(str.split, _TABLE.strip().splitlines())
    for spelling in spellings
}
PERCENT = UNITS["%"]
DECADE = Unit("decade", Fraction(1))


def unit_named(word: str) -> Unit | None:
    """The unit with this spelling. Case counts in a symbol, and not in a word."""
    if word in UNITS or len(word) < 3:
        return UNITS.get(word)
    word = word.lower()
    return UNITS.get(word) or (UNITS.get(word[:-1]) if word[-1] in "sn" and word[3:] else None)
