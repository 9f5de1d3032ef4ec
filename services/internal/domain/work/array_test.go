package work_test

import (
	"fmt"
	"testing"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

func TestArraysAreRead(t *testing.T) {
	for text, want := range map[string]string{
		"0-3": "[0 1 2 3] 0", "7,1,3,1%2": "[1 3 7] 2", "0-9:4,20": "[0 4 8 20] 0",
	} {
		array, err := work.ParseArray(text)
		indexes, _ := array.Indexes.List()
		if got := fmt.Sprint(indexes, array.Limit); err != nil || got != want {
			t.Errorf("%s gives %s, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range []string{
		"", "3-1", "-1", "1,", "0-9:0", "0-9%0", "0-9%", "a", "0-10000", "0-9999,10000", "99999999999",
	} {
		if _, err := work.ParseArray(text); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}
