"""Two ways to find a number in a sorted list. Each returns its place, and how many entries it looked at."""

import sys

NUMBERS = range(0, 20_000, 2)
WANTED = NUMBERS[::10]


def scan(wanted):
    for place, number in enumerate(NUMBERS):
        if number >= wanted:
            return place, place + 1
    return len(NUMBERS), len(NUMBERS)


def bisect(wanted):
    low, high, looks = 0, len(NUMBERS), 0
    while low < high:
        middle, looks = (low + high) // 2, looks + 1
        low, high = (middle + 1, high) if NUMBERS[middle] < wanted else (low, middle)
    return low, looks


find = bisect

if __name__ == "__main__":
    search = {"find": find, "scan": scan}[sys.argv[1]]
    print(sum(search(wanted)[0] for wanted in WANTED))
