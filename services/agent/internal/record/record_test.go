package record_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ebb-scheduler/ebb/services/agent/internal/record"
)

type exit struct {
	Code   int
	Detail string
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestDamageToOneCopyChangesNothing(t *testing.T) {
	file, want := record.File[exit](filepath.Join(t.TempDir(), "exit.json")), exit{7, "it failed"}
	check(t, file.Store(want))
	good, err := os.ReadFile(string(file))
	check(t, err)
	for _, path := range []string{string(file), string(file) + ".copy"} {
		expect := func(data []byte) {
			if got, found, err := file.Load(); got != want || !found || err != nil {
				t.Fatalf("with %.80q in %s, it read %v, %v, %v", data, path, got, found, err)
			}
		}
		for at := range 64 {
			versions := [][]byte{good[:at]}
			for bit := range 8 {
				flipped := slices.Clone(good)
				flipped[at] ^= 1 << bit
				versions = append(versions, flipped)
			}
			for _, data := range versions {
				check(t, os.WriteFile(path, data, 0o600))
				expect(data)
			}
		}
		check(t, os.Remove(path))
		expect(nil)
		check(t, file.Store(want))
	}
}

func TestDamageToBothCopiesIsAnErrorThatNamesTheFile(t *testing.T) {
	file := record.File[exit](filepath.Join(t.TempDir(), "exit.json"))
	check(t, file.Store(exit{Code: 7}))
	check(t, os.Truncate(string(file), 30))
	check(t, os.Truncate(string(file)+".copy", 0))
	if _, found, err := file.Load(); found || err == nil || !strings.Contains(err.Error(), string(file)) {
		t.Errorf("it read %v, %v", found, err)
	}
}

func TestTheFileIsPlainJSONToTheFirstRelease(t *testing.T) {
	file := record.File[exit](filepath.Join(t.TempDir(), "exit.json"))
	check(t, os.WriteFile(string(file), []byte(`{"Code":3}`), 0o600))
	if got, _, err := file.Load(); got.Code != 3 || err != nil {
		t.Errorf("it read %v, %v", got, err)
	}
	check(t, file.Store(exit{Code: 4}))
	data, err := os.ReadFile(string(file))
	check(t, err)
	var got exit
	if err := json.Unmarshal(data, &got); got.Code != 4 || err != nil {
		t.Errorf("as JSON it is %v, %v", got, err)
	}
}
