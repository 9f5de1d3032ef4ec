package main

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestAWatchedListFollowsTheClusterAndFitsItsTerminal(t *testing.T) {
	c := newCluster(t).start()
	id := c.submit("--hold --name "+strings.Repeat("long", 20), "true")
	s := c.inTerminal("jobs", "--watch")
	s.shows("queued")
	s.resize(30, 60)
	c.ebb("release", id)
	s.shows("succeeded", "\x1b[H")
	frame := s.shows("\x1b[J")
	for line := range strings.Lines(strings.ReplaceAll(frame, "\x1b[K", "")) {
		if utf8.RuneCountInString(strings.TrimSpace(line)) > 60 {
			t.Errorf("too wide: %q", line)
		}
	}
	if !strings.Contains(frame, "succeeded") {
		t.Errorf("the frame is %q", frame)
	}
	s.press("\x03")
	s.exits(130)

	s = c.inTerminal("job", id, "--watch")
	s.shows("succeeded")
	s.resize(10, 40)
	eventually(t, "a job's long lines keep within a small screen", func() bool {
		s.shows("\x1b[H")
		rows := strings.Split(strings.ReplaceAll(s.shows("\x1b[J"), "\x1b[K", ""), "\r\n")
		return len(rows) == 10 &&
			!slices.ContainsFunc(rows, func(row string) bool { return utf8.RuneCountInString(row) > 40 })
	})
}
