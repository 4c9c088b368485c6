from lib import checked, unchecked


async def test_checked():
    assert await checked(3) == 5


async def test_unchecked():
    await unchecked(3)
