"""From a posterior to draws of a score: a class for each kind of target."""
