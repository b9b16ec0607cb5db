"""Random programs whose arrays all have one size, and so keep taking over each other's blocks.

They try placement.c far harder than the general programs do.
"""

from random import Random

from fuzz_program import WILD, Program

STATEMENTS = [
    "{a} = {b} + 1",
    "{a}, {b} = {b}, {a}",
    "{a}[0] = 1",
    "{b} * 3 + 1",
    "{a} += 0.25 * xp.roll({a}, 1, 0)",
    "{a} = 0.5 * xp.roll({a}, 1, 1) + {b} * 0.5",
    "{a}[1:] += 0.25 * ({a}[:-1] + {b}[1:])",
    "{a}[1:] = 0.5 * ({a}[:-1] + {b}[1:])",
    "{a}[1:-1, 1:-1] -= 0.25 * ({a}[2:, 1:-1] + {a}[:-2, 1:-1])",
    "{a} = {b} - {b}.max(1, keepdims=True)",
    "kept.append(({a} * {b}).max(0))",
    # Each of these stores into an array that then dies unread.
    "{a}[1:] = 7; {a} = {b} + 1",
    "{a}[:] = 0.5 * xp.roll({a}, 1, 0); {a} = {b} + 1",
    "t = {b} + 1; {a}[1:] = 2; {a} = t; del t",
    "t = {b} + 1; {a}[1:] += 0.25 * ({a}[:-1] + t[1:]); {a} = t; del t",
]


def generate_crowded(seed):
    random = Random(seed)
    setup = [f"a{index} = xp.asarray(data({index}, (100, 96), 'float32'))" for index in range(4)]
    body = []
    for _ in range(random.randint(3, 8)):
        a, b = random.sample(range(random.randint(2, 4)), 2)
        body.append(random.choice(STATEMENTS).format(a=f"a{a}", b=f"a{b}"))
    return Program(setup, body, random.choice([1, 3, 30]), WILD)
