"""Files as released versions wrote them. Each must open whole, and score as it did then."""
