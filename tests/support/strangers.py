"""Messages from people other than the owner."""

from stretto.memory import transcripts

ANN = "+15552220000"


def hear(tables, text, sender="", channel="sms", **thread):
    return transcripts.receive(tables, text, sender=sender, channel=channel if sender else "", thread=thread)
