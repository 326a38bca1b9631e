def test_a_committed_pin_opens_the_gate(pinned):
    done = pinned.ask("gate")
    assert (done.status, done.codes, done.warnings) == (0, set(), set())
