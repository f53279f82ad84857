"""The published boards, which are installed so that anyone can join them."""
