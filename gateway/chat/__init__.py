"""A message's way from intake to delivery."""
