from ops import copy

...  # The example goes here.
