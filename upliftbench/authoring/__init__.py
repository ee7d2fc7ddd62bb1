"""Help with writing task sets: validate, calibrate, import, draft and mine."""
