from collections import Counter
from random import Random

from peermf.node.neighbours import MAX_DROPPED, MAX_HEARD, NEIGHBOURS, Contact, Neighbours, Pace


def contact(name):
    return Contact(str(name), f"host{name}:1")


def full_table():
    table = Neighbours("me", Random(0))
    for name in range(NEIGHBOURS):
        table.greeted(contact(name))
    return table


class Network:
    def __init__(self, size):
        random = Random(0)
        self.tables = {str(name): Neighbours(str(name), Random(name)) for name in range(size)}
        for table in self.tables.values():
            table.hear("bootstrap", map(contact, random.sample(range(size), 24)))

    def turn(self, split=False):
        """Returns the share of calls that crossed between odd and even agents."""
        crossings = 0
        for name, table in self.tables.items():
            for callee in table.greetings_due():
                if split and (int(name) - int(callee.id)) % 2:
                    table.failed(callee.id)
                else:
                    self.tables[callee.id].introduced(name, contact(name).address, table.sample())
                    table.greeted(callee, self.tables[callee.id].sample())
            if callee := table.pick():
                crossing = (int(name) - int(callee.id)) % 2
                if split and crossing:
                    table.failed(callee.id)
                else:
                    table.met(callee.id)
                    self.tables[callee.id].met(name)
                    crossings += crossing
        return crossings / len(self.tables)


def test_a_long_split_heals_within_a_few_turns():
    network = Network(120)
    for _ in range(20):
        network.turn()
    for _ in range(150):
        network.turn(split=True)
    assert all(len(table) >= NEIGHBOURS - 2 for table in network.tables.values())
    assert [network.turn() for _ in range(4)][-1] > 0.3


def test_neighbours_are_replaced_slowly():
    network = Network(200)
    network.turn()
    before = {name: set(table.contacts) for name, table in network.tables.items()}
    for _ in range(128):  # 256 exchanges for each
        network.turn()
    replaced = sum(len(before[name] - set(table.contacts)) for name, table in network.tables.items()) / 200
    assert 1.5 < replaced < 5


def test_picks_are_even_and_avoid_whoever_was_just_met():
    table = full_table()
    picks = [table.pick().id for _ in range(1600)]
    assert all(picks[at] not in picks[at - 8 : at] for at in range(8, len(picks)))
    assert min(Counter(picks).values()) > 70
    for _ in range(50):
        table.met("3")
        assert table.pick().id != "3"


def test_picks_obey_the_predicate():
    table = full_table()
    assert {table.pick(lambda name: name == "5").id for _ in range(9)} == {"5"}
    assert table.pick(lambda name: False) is None


def test_a_neighbour_is_suspected_before_it_is_dropped_and_then_kept_in_reserve():
    table = full_table()
    table.failed("2")
    assert "2" in table
    assert table.pick(lambda name: name == "2") is None
    assert contact(2) in table.greetings_due()
    table.greeted(contact(2))
    assert table.pick(lambda name: name == "2") == contact(2)
    for _ in range(3):
        table.failed("2")
    assert "2" not in table
    assert contact(2) in table.reserve


def test_gossip_neither_flushes_nor_overwrites_what_works():
    table = full_table()
    table.hear("honest", [contact("friend")])
    for batch in range(100):
        table.hear("liar", [Contact("1", "evil:1"), *(contact(f"{batch}-{n}") for n in range(7))])
    assert set(table.contacts) == set(map(contact, range(NEIGHBOURS)))
    assert contact("friend") in table.reserve


def test_a_peer_that_moves_is_counted_once():
    table = full_table()
    table.introduced("1", "elsewhere:2")
    assert [known for known in table.contacts + table.reserve if known.id == "1"] == [("1", "elsewhere:2")]


def test_the_reserve_is_bounded():
    table = Neighbours("me", Random(0))
    for name in range(1000):
        table.hear(f"source{name}", [contact(f"heard{name}"), contact("me")])
        table.greeted(contact(name))
        for _ in range(3):
            table.failed(str(name))
    assert len(table.reserve) == MAX_HEARD + MAX_DROPPED
    assert contact("me") not in table.reserve


def test_being_called_postpones_a_dial_but_not_for_ever():
    pace = Pace(Random(0), now=0)
    pace.dialled(10)
    assert 10.8 <= pace.due(1) <= 11.2
    pace.called(10.7)
    assert 11.5 <= pace.due(1) <= 11.9
    pace.called(13.9)
    assert pace.due(1) == 14
