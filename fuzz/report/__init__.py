"""A campaign's summary for people and for CI: one HTML page, and JUnit XML."""
