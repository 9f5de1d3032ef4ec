// Package imagename parses the names of container images. It is separate from package work because the library that it
// uses is slow to initialize, and the client-only build does not need it.
package imagename

import (
	"errors"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// transports are the words that, before a colon, make Podman read an image from somewhere else
// than a registry, with the rights of the agent.
var transports = []string{
	"atomic", "containers-storage", "dir", "docker", "docker-archive", "docker-daemon", "oci", "oci-archive", "ostree",
	"sif", "tarball",
}

// Parse completes a name as Docker does: ubuntu:24.04 is docker.io/library/ubuntu:24.04.
func Parse(text string) (work.Image, error) {
	if word, _, found := strings.Cut(text, ":"); found && slices.Contains(transports, word) {
		return "", errors.New("expected an image in a registry, but " + word + ": names a transport")
	}
	name, err := reference.ParseDockerRef(text)
	if err != nil {
		return "", errors.New("expected a name such as ubuntu:24.04 or registry.example.com/team/train:v2")
	}
	return work.Image(name.String()), nil
}

// ParsePrefix accepts the beginning of a full name, up to a slash or the tag.
func ParsePrefix(text string) (work.ImagePrefix, error) {
	prefix := work.ImagePrefix(strings.TrimSuffix(text, "/"))
	if image, err := Parse(string(prefix) + "/any/image"); err != nil || !Covers(prefix, image) {
		return "", errors.New(
			"expected a registry and perhaps a path in it, such as registry.example.com or docker.io/library")
	}
	return prefix, nil
}

// Covers compares whole parts, so example.com/team covers neither example.com/team2 nor example.com.test.
func Covers(p work.ImagePrefix, image work.Image) bool {
	name, err := reference.ParseNamed(string(image))
	return err == nil && strings.HasPrefix(name.Name()+"/", string(p)+"/")
}
