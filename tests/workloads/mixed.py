"""Classes, dictionaries, sorting, regular expressions, generators and exceptions. The argument is the scale."""

import re
import sys

WORD = re.compile(r"([a-z]+)(\d*)")


class Node:
    def __init__(self, key):
        self.key, self.left, self.right = key, None, None

    def insert(self, key):
        side = "left" if key < self.key else "right"
        child = getattr(self, side)
        if child:
            child.insert(key)
        else:
            setattr(self, side, Node(key))

    def __iter__(self):
        yield from self.left or ()
        yield self.key
        yield from self.right or ()


def numbers(seed, count):
    for _ in range(count):
        seed = (seed * 1103515245 + 12345) % 2**31
        yield seed >> 8


def sort_by_tree(seed):
    root = Node(1 << 22)
    for key in numbers(seed, 1200):
        root.insert(key)
    return sum(position * key for position, key in enumerate(root))


def count_words(seed):
    stems = ["tea", "kettle", "cup", "leaf", "water", "samovar", "lemon"]
    text = " ".join(f"{stems[n % 7]}{n % 41 or ''}" for n in numbers(seed, 2500))
    counts = {}
    for match in WORD.finditer(text):
        key = match[1].upper(), int(match[2] or 0)
        try:
            counts[key] += 1
        except KeyError:
            counts[key] = 1
    commonest = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    return sum(count * (len(stem) + number) for (stem, number), count in commonest[:50])


def integrate(seed):
    position, speed = 1.0 + seed % 5, 0.0
    for _ in range(15000):
        speed -= position * 0.001
        position += speed * 0.001
    return int(position * 1e6)


def main(scale):
    total = 0
    for seed in range(scale):
        total = (total * 31 + sort_by_tree(seed) + count_words(seed) + integrate(seed)) % (2**61 - 1)
    print(total)


main(int(sys.argv[1]))
