"""A web service on PostgreSQL, whose hidden cases are all data."""

from support.services import ROOMS, rooms_without_initdb
from support.sets import edited


def test_cases_pass_on_the_service_and_refuse_double_booking(checkout, sandbox, make_environment, tmp_path):
    checkout.env["VIRTUAL_ENV"] = str(make_environment(*ROOMS.require().packages))
    service = rooms_without_initdb()
    checkout.commit(service)
    for path, content in ROOMS.files("_steps").items():
        (tmp_path / "hidden").mkdir(exist_ok=True)
        (tmp_path / "hidden" / path).write_bytes(content)
    ran = checkout.heldout("hidden", "run", tmp_path / "hidden")
    assert (ran.code, "13 of 13 hidden cases passed" in ran.out) == (0, True), ran.text

    checkout.write(edited(service, "src/rooms/service.py", "Booking.start < end", "Booking.start <= start"))
    for other in ("pricing.yml", "service.yml"):
        (tmp_path / "hidden" / other).unlink()
    ran = checkout.heldout("hidden", "run", tmp_path / "hidden")
    failed = [line for line in ran.out.splitlines() if line.startswith("FAILED")]
    assert failed == ["FAILED overlap.yml::ends during another", "FAILED overlap.yml::surrounds another"]
    assert "expected object(status_code=409)\n    got      Response(status_code=201)" in ran.out
    assert ran.code == 1
