"""Sending runs to the cluster, and bringing back what they made."""
