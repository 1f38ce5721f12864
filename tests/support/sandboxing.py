"""Configuring a rig for the sandbox."""


def sandbox(rig, **more):
    return {"write": [str(rig.notes)], **more}
