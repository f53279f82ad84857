"""Result files, boards and their statistics."""
