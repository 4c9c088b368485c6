from lib import anchor


def test_reads_globals_as_a_parser_generator_would():
    assert anchor.__globals__["READ_OFF_A_FUNCTION"] == 3
