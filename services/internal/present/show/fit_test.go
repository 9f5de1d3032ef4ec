package show

import (
	"strings"
	"testing"
)

func TestAListGivesUpWhatIsLeastMissed(t *testing.T) {
	rows := [][]string{
		{"ID", "USER", "CLASS", "REASON"},
		{"1234", "ada", "unallocated", "its budget's hp_limit of 8 GPUs is in use"},
		{"7", "bob", "spot", "\x1b[2J"},
	}
	for width, want := range map[int]string{
		80: "1234  ada   unallocated  its budget's hp_limit of 8 GPUs is in use",
		50: "1234  ada   unallocated  its budget's hp_limit of…",
		40: "1234  ada   its budget's hp_limit of 8 …",
		20: "1234  its budget's …",
		5:  "1234  its bud…",
	} {
		var out strings.Builder
		if err := fitted(Screen{&out, width}, rows, give{
			cut: []string{"REASON"}, omit: []string{"CLASS", "USER"},
		}); err != nil {
			t.Fatal(err)
		}
		if got := strings.Split(out.String(), "\n")[1]; got != want || strings.Contains(out.String(), "\x1b") {
			t.Errorf("in %d columns the list is\n%s\nwant the line\n%s", width, out.String(), want)
		}
	}
}
