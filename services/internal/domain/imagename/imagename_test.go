package imagename_test

import (
	"strings"
	"testing"

	"github.com/ebb-scheduler/ebb/services/internal/domain/imagename"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

func TestAnImageGetsItsFullName(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("0f", 32)
	for text, want := range map[string]work.Image{
		"ubuntu":                        "docker.io/library/ubuntu:latest",
		"team/train:v2":                 "docker.io/team/train:v2",
		"library/docker:28":             "docker.io/library/docker:28",
		"localhost/probe:1":             "localhost/probe:1",
		"registry:5000/train:v2":        "registry:5000/train:v2",
		"example.com/train:v2" + digest: work.Image("example.com/train" + digest),
	} {
		if got, err := imagename.Parse(text); got != want || err != nil {
			t.Errorf("%q is %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestAnImageIsNeverAFlagOrAFile(t *testing.T) {
	for _, text := range []string{
		"", "-v", "--privileged", "-x.example.com/a", "a b", "a\n", "/srv/image", "./image", "../image",
		"example.com/a/../b",
		"dir:image", "dir:/srv/image", "dir:5000/image", "docker-archive:image.tar", "oci:image", "docker://ubuntu",
		"docker-daemon:ubuntu", "containers-storage:ubuntu", strings.Repeat("0f", 32), strings.Repeat("a/", 200) + "a",
	} {
		if got, err := imagename.Parse(text); err == nil {
			t.Errorf("%q is accepted, as %q", text, got)
		}
	}
}

func TestAPrefixCoversWholeParts(t *testing.T) {
	for _, c := range []struct {
		prefix string
		image  work.Image
		want   bool
	}{
		{"example.com", "example.com/train:v2", true},
		{"example.com/team/", "example.com/team/a/train:v2", true},
		{"example.com/team/train", "example.com/team/train:v2", true},
		{"docker.io", "docker.io/library/ubuntu:latest", true},
		{"example.com", "example.com.test/train:v2", false},
		{"example.com", "example.com:5000/train:v2", false},
		{"example.com/team", "example.com/team2/train:v2", false},
	} {
		if prefix, err := imagename.ParsePrefix(c.prefix); err != nil || imagename.Covers(prefix, c.image) != c.want {
			t.Errorf("%q covers %q: want %v (error %v)", c.prefix, c.image, c.want, err)
		}
	}
	for _, text := range []string{"", "ubuntu", "team/", "example.com/train:v2", "example.com/*"} {
		if _, err := imagename.ParsePrefix(text); err == nil {
			t.Errorf("%q is accepted, although it could cover nothing", text)
		}
	}
}
