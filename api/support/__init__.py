"""What the entry points and the commands share: files, IR as text, dumps and made-up arguments."""
