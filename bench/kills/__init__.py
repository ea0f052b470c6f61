"""Kills every kind of process under load, and then checks that nothing acknowledged was lost or counted twice."""
