"""From what a user has (a module, a crash reproducer, a log, a folder of dumps) to a module and,
where the file says, the command that fails on it."""
