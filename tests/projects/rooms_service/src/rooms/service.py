from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from rooms import pricing
from rooms.models import Booking, Room


class Conflict(Exception):
    pass


class Invalid(Exception):
    pass


class BookingService:
    def __init__(self, session: Session):
        self.session = session

    def book(self, room_id: int, start: datetime, end: datetime, member: bool = False) -> Booking:
        room = self.session.get(Room, room_id, with_for_update=True)
        if room is None:
            raise LookupError(room_id)
        if not timedelta(minutes=30) <= end - start <= timedelta(hours=8):
            raise Invalid("30 minutes to 8 hours")
        clash = select(Booking).where(
            Booking.room_id == room_id,
            ~Booking.cancelled,
            Booking.start < end,
            Booking.end > start,
        )
        if self.session.scalars(clash).first():
            raise Conflict("taken")
        minutes = int((end - start).total_seconds() // 60)
        booking = Booking(
            room_id=room_id, start=start, end=end, price_cents=pricing.price(room.hourly_cents, minutes, member)
        )
        self.session.add(booking)
        self.session.commit()
        return booking

    def cancel(self, booking_id: int, now: datetime) -> int:
        booking = self.session.get(Booking, booking_id)
        if booking is None:
            raise LookupError(booking_id)
        if booking.cancelled:
            raise Conflict("already cancelled")
        booking.cancelled = True
        self.session.commit()
        return pricing.refund(booking.price_cents, booking.start - now)
