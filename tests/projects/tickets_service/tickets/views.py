from django.core.cache import cache
from django.http import JsonResponse
from django.shortcuts import get_object_or_404
from django.urls import path

from tickets.models import Seat


def hold(request, number):
    seat = get_object_or_404(Seat, id=number)
    holder = cache.get_or_set(f"seat:{number}", request.POST["name"])
    if holder != request.POST["name"]:
        return JsonResponse({"held_by": holder}, status=409)
    return JsonResponse({"cents": seat.cents})


urlpatterns = [path("seats/<int:number>/hold", hold)]
