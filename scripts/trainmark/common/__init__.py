"""What several stages need: the files through which they meet, and facts about this machine."""
