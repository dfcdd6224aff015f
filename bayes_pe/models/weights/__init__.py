"""How much each member's vote should count."""
