package main

import "testing"

func TestAnAttemptsOutputStaysWithTheBudgetThatItRanUnder(t *testing.T) {
	c, ada, _, sam := startTwoTeams(t)
	id := c.runAndMove(ada)
	mentions(t, "ada's logs", c.ebb("logs", "--token", ada, id), "printed by attempt 1", "printed by attempt 2")
	mentions(t, "sam's logs", c.ebb("logs", "--token", sam, id), "!printed by attempt 1", "printed by attempt 2")
	stdout, stderr, _ := c.try("logs", "--token", sam, "--attempt", "1", id)
	mentions(t, "sam's logs of the first attempt", stdout+stderr, "!printed", "another team's budget")
}
