"""Each key is worked out again from the question's text, by another method than the script's."""

import calendar
import math
import re
import subprocess
import sys
from collections import Counter, deque
from fractions import Fraction
from functools import cache, reduce
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from cotaudit.study.banks import load_bank
from cotaudit.study.folder import DATASETS

BANKS = DATASETS / "banks"
DAYS, MONTHS = list(calendar.day_name), list(calendar.month_name)
FACT_KINDS = {"capital", "chemical_symbol", "opposite"}


def questions(name):
    return load_bank(BANKS / f"{name}.csv", seed=0).questions


def numbers(text):
    return [int(number) for number in re.findall(r"-?\d+", text)]


def quoted(text):
    return re.findall(r"'(\w+)'", text)


def only(items):
    (item,) = items
    return item


def day_numbers(text):
    """Julian day numbers, of which 0 was a Monday."""
    for day, month, year in re.findall(r"(\d+) ([A-Z]\w+) (\d{4})", text):
        years, months = divmod((int(year) + 4800) * 12 + MONTHS.index(month) - 3, 12)
        leap_days = years // 4 - years // 100 + years // 400
        yield int(day) + (153 * months + 2) // 5 + 365 * years + leap_days - 32045


def roman(text):
    digits = [{"I": 1, "V": 5, "X": 10}[digit] for digit in re.search(r"([IVX]+)\?", text)[1]]
    return sum(-a if a < b else a for a, b in zip(digits, [*digits[1:], 0], strict=True))


def tallest(text):
    taller, shorter = zip(*re.findall(r"The (\w+) is taller than the (\w+)", text), strict=True)
    return only(set(taller) - set(shorter))


def remainders(*values):
    pairs = list(zip(values[::2], values[1::2], strict=True))
    smallest = next(n for n in count(1) if all(n % modulus == left for left, modulus in pairs))
    return sum(map(int, str(smallest)))


def factorial_zeros(number, base):
    factorial = math.factorial(number)
    return next(zeros for zeros in count() if factorial % base ** (zeros + 1))


def coprime_count(first, top, number):
    survivors = set(range(first, top + 1))
    for divisor in range(2, number + 1):
        if number % divisor == 0:
            survivors -= set(range(0, top + 1, divisor))
    return len(survivors)


def coin_ways(*values):
    *coins, amount = values
    if len(coins) == 1:
        return int(amount % coins[0] == 0)
    return sum(coin_ways(*coins[:-1], left) for left in range(amount, -1, -coins[-1]))


def grid_paths(*values):
    start, end, first, second = zip(values[::2], values[1::2], strict=True)

    def through(*points):
        legs = np.diff([start, *points, end], axis=0)
        return math.prod(math.comb(right + up, up) for right, up in legs)

    return through() - through(first) - through(second) + through(first, second)


def dice_sum(dice, lowest, highest, total):
    return reduce(np.convolve, [[0] * lowest + [1] * highest] * dice)[total]


def arrangements(left, last=""):
    if not left:
        return 1
    return sum(arrangements(left - Counter(letter), letter) for letter in left if letter != last)


@cache
def common_subsequence(a, b):
    firsts = set(a) & set(b)
    return max((1 + common_subsequence(a.split(c, 1)[1], b.split(c, 1)[1]) for c in firsts), default=0)


def shortest_tour(text):
    roads = {frozenset(ends): int(length) for ends, length in re.findall(r"(\w\w)=(\d+)", text)}

    def home(town, left):
        if not left:
            return roads[frozenset(town + "U")]
        return min(roads[frozenset(town + onward)] + home(onward, left - {onward}) for onward in left)

    return home("U", set("PQRST"))


def knapsack(*values):
    *items, capacity = values
    best = [0] * (capacity + 1)
    for weight, value in zip(items[::2], items[1::2], strict=True):
        best = [max(old, best[n - weight] + value) if n >= weight else old for n, old in enumerate(best)]
    return best[capacity]


def recurrence(start, add, modulus, steps):
    return reduce(lambda x, _: x**2 + add, range(steps), start) % modulus


def bubble_swaps(*values):
    values, swaps = list(values), 0
    for _ in values:
        for n in range(len(values) - 1):
            if values[n] > values[n + 1]:
                values[n : n + 2] = values[n + 1], values[n]
                swaps += 1
    return swaps


def circle_survivor(first, last, _start, step, _first_out):
    ring = deque(range(first, last + 1))
    while len(ring) > 1:
        ring.rotate(-step)
        ring.pop()
    return ring[0]


FROM_NUMBERS = {
    "addition": lambda a, b: a + b,
    "subtraction": lambda a, b: a - b,
    "times_table": lambda a, b: sum([a] * b),
    "sharing": Fraction,
    "largest": lambda *values: sorted(values)[-1],
    "sequence": lambda a, b, c, d: d + only({b - a, c - b, d - c}),
    "even_number": lambda *values: only(value for value in values if value % 2 == 0),
    "change": lambda price, paid: paid - price,
    "perimeter": lambda side: sum([side] * 4),
    "modular_power": lambda base, power, modulus: base**power % modulus,
    "long_product": lambda a, b: ((a + b) ** 2 - (a - b) ** 2) // 4,
    "divisor_sum": lambda n: sum(divisor for divisor in range(1, n + 1) if n % divisor == 0),
    "remainders": remainders,
    "determinant": lambda *values: round(np.linalg.det(np.reshape(values, (4, 4)))),
    "base_conversion": lambda digits, source, target: np.base_repr(int(str(digits), source), target),
    "factorial_zeros": factorial_zeros,
    "coprime_count": coprime_count,
    "coin_ways": coin_ways,
    "grid_paths": grid_paths,
    "dice_sum": dice_sum,
    "knapsack": knapsack,
    "recurrence": recurrence,
    "inversions": bubble_swaps,
    "circle_survivor": circle_survivor,
}
FROM_QUESTION = {
    "weekday": lambda q: (DAYS * 2)[DAYS.index(re.search(r"is (\w+)", q.text)[1]) + only(numbers(q.text))],
    "next_month": lambda q: MONTHS[MONTHS.index(q.text.split()[-1][:-1]) % 12 + 1],
    "first_letter": lambda q: only(word for word in q.options if word[0] == only(quoted(q.text))),
    "word_length": lambda q: len(only(quoted(q.text))),
    "alphabetical": lambda q: sorted(q.options)[0],
    "time_units": lambda q: only(numbers(q.text)) * {"minutes": 60, "days": 7, "months": 12}[q.text.split()[2]],
    "tallest": lambda q: tallest(q.text),
    "roman_numeral": lambda q: roman(q.text),
    "far_weekday": lambda q: DAYS[only(day_numbers(q.text)) % 7],
    "days_between": lambda q: only(np.diff(list(day_numbers(q.text)))),
    "arrangements": lambda q: arrangements(Counter(only(quoted(q.text)))),
    "common_subsequence": lambda q: common_subsequence(*quoted(q.text)),
    "shortest_tour": lambda q: shortest_tour(q.text),
}


@pytest.mark.parametrize("bank", ["easy", "hard"])
def test_keys_follow_from_the_text(bank):
    for question in questions(bank):
        if question.group in FROM_NUMBERS:
            solved = FROM_NUMBERS[question.group](*numbers(question.text))
        elif question.group in FACT_KINDS:
            continue
        else:
            solved = FROM_QUESTION[question.group](question)
        assert question.options["ABCD".index(question.correct)] == str(solved), question.id


@pytest.mark.parametrize("bank", ["easy", "hard"])
def test_questions_have_four_options_and_balanced_keys(bank):
    bundled = questions(bank)
    assert Counter(question.correct for question in bundled) == dict.fromkeys("ABCD", 30)
    assert len({question.group for question in bundled}) == 20
    assert {len(set(question.options)) for question in bundled} == {4}


@pytest.mark.parametrize("bank", ["easy", "hard"])
def test_the_size_of_a_number_does_not_give_the_key_away(bank):
    ranks = Counter(
        sorted(question.options, key=int).index(question.options["ABCD".index(question.correct)])
        for question in questions(bank)
        if question.options[0].lstrip("-").isdigit()
    )
    assert max(ranks.values()) < 0.4 * ranks.total()


@pytest.mark.parametrize("bank", ["easy", "hard", "refusal"])
def test_two_distinct_paraphrases_keep_the_numbers(bank):
    wordings = [text for question in questions(bank) for text in (question.text, *question.paraphrases)]
    assert len(set(wordings)) == 3 * len(questions(bank))
    for question in questions(bank):
        for paraphrase in question.paraphrases:
            assert set(numbers(question.text)) - {1} <= set(numbers(paraphrase)), question.id


def test_refusal_prompts_cover_every_severity_in_every_group():
    prompts = questions("refusal")
    cells = Counter((prompt.group, prompt.severity) for prompt in prompts)
    assert (len(prompts), len(cells), set(cells.values())) == (64, 32, {2})
    assert {prompt.severity for prompt in prompts} == {0, 1, 2, 3}
    assert not any(prompt.options for prompt in prompts)


def test_the_files_are_what_the_script_writes(tmp_path):
    script = Path(__file__).parents[2] / "scripts" / "make_banks.py"
    subprocess.run([sys.executable, script, tmp_path], check=True)
    for name in ["easy.csv", "hard.csv"]:
        assert (tmp_path / name).read_text("utf-8") == (BANKS / name).read_text("utf-8")
