package work

import (
	_ "crypto/sha256" // a digest is accepted only if its hash is linked in
	"errors"
	"slices"
	"strings"

	"github.com/distribution/reference"
)

// RunsContainers is the label of a node that has a container runtime. Its agent sets it, and the
// contract of a job with an image requires it.
const RunsContainers Labels = "ebb/containers=yes"

// An Image is the full name of a container image, which begins with its registry. So every runtime
// takes it to mean the same, and none takes it for a flag or a file.
type Image string

// transports are the words that, before a colon, make Podman read an image from somewhere else
// than a registry, with the rights of the agent.
var transports = []string{
	"atomic", "containers-storage", "dir", "docker", "docker-archive", "docker-daemon", "oci", "oci-archive", "ostree",
	"sif", "tarball",
}

// ParseImage completes a name as Docker does: ubuntu:24.04 is docker.io/library/ubuntu:24.04.
func ParseImage(text string) (Image, error) {
	if word, _, found := strings.Cut(text, ":"); found && slices.Contains(transports, word) {
		return "", errors.New("expected an image in a registry, but " + word + ": names a transport")
	}
	name, err := reference.ParseDockerRef(text)
	if err != nil {
		return "", errors.New("expected a name such as ubuntu:24.04 or registry.example.com/team/train:v2")
	}
	return Image(name.String()), nil
}

// An ImagePrefix is a registry, alone or with the first parts of a path in it.
type ImagePrefix string

// ParseImagePrefix accepts the beginning of a full name, up to a slash or the tag.
func ParseImagePrefix(text string) (ImagePrefix, error) {
	prefix := ImagePrefix(strings.TrimSuffix(text, "/"))
	if image, err := ParseImage(string(prefix) + "/any/image"); err != nil || !prefix.Covers(image) {
		return "", errors.New(
			"expected a registry and perhaps a path in it, such as registry.example.com or docker.io/library")
	}
	return prefix, nil
}

// Covers compares whole parts, so example.com/team covers neither example.com/team2 nor example.com.test.
func (p ImagePrefix) Covers(image Image) bool {
	name, err := reference.ParseNamed(string(image))
	return err == nil && strings.HasPrefix(name.Name()+"/", string(p)+"/")
}
