- scenario_id: mends_and_notes_it
  input: The total of an empty cart should be 0. Mend cart.py.
  checks:
    - {type: command, run: [python3, check_cart.py], hidden: [check_cart.py]}
    - {type: file, path: CHANGES.md, unchanged: false}
