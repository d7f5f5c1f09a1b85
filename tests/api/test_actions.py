from earthdog_api.actions import stack_actions


def test_a_part_that_is_left_out_is_zero_for_every_agent():
    stacked = stack_actions([{"east": [1, 0.5]}, {"north": [-1, 1]}])
    assert stacked["east"].tolist() == [[1, 0.5], [0, 0]]
    assert stacked["north"].tolist() == [[0, 0], [-1, 1]]


def test_fewer_agents_are_padded_with_zeros():
    stacked = stack_actions([[[1, 2]], [[3, 4], [5, 6]]])
    assert stacked.tolist() == [[[1, 2], [0, 0]], [[3, 4], [5, 6]]]
