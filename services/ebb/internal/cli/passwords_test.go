//go:build !client

package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAPasswordFileFillsEachURL(t *testing.T) {
	for _, c := range []struct{ password, list, want, complaint string }{
		{
			password: "sesame\n", list: "tls://ebb@n1, tls://ebb@n2:4222",
			want: "tls://ebb:sesame@n1,tls://ebb:sesame@n2:4222",
		},
		{
			password: "a/b@c d", list: "clickhouse://ebb@c1:9000,c2:9000/ebb?secure=true",
			want: "clickhouse://ebb:a%2Fb%40c%20d@c1:9000,c2:9000/ebb?secure=true",
		},
		{password: "a,b", list: "tls://ebb@n1", want: "tls://ebb:a%2Cb@n1"},
		{password: "sesame", list: "tls://ebb@n1,tls://n2", complaint: "needs a user in each URL"},
		{password: "\n", list: "tls://ebb@n1", complaint: "is empty"},
	} {
		flag := passwordFlag{of: "nats", path: filepath.Join(t.TempDir(), "password")}
		if err := os.WriteFile(flag.path, []byte(c.password), 0o600); err != nil {
			t.Fatal(err)
		}
		got := c.list
		switch err := flag.fill(&got); {
		case c.complaint == "" && (err != nil || got != c.want):
			t.Errorf("%s became %s (%v), expected %s", c.list, got, err, c.want)
		case c.complaint != "" && (err == nil || !strings.Contains(err.Error(), c.complaint)):
			t.Errorf("%s gave %v, expected %q", c.list, err, c.complaint)
		}
	}
}
