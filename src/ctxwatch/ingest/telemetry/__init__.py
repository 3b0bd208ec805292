"""Makes runs from spans that may come late, twice and in any order.

What is observed of each span is stored with the runs that follow from it, in one transaction.
The runs of a group are a function of all its observations: mostly they only grow, and one that a
late span changes is written anew.
"""
