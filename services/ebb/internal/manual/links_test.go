// Package manual tests the README and docs/.
package manual

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../../../.."

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var (
	link        = regexp.MustCompile(`\]\(([^)#\s]*)(?:#([^)]+))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func anchors(page string) (all []string) {
	for _, found := range heading.FindAllStringSubmatch(page, -1) {
		all = append(all,
			strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-"))
	}
	return all
}

// pages returns the path of every page of the manual, from the root.
func pages() (paths []string) {
	must(0, fs.WalkDir(os.DirFS(root), "docs", func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".md" {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func read(page string) string { return string(must(os.ReadFile(filepath.Join(root, page)))) }

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, page := range append(pages(), "README.md", "CHANGELOG.md") {
		for _, found := range link.FindAllStringSubmatch(read(page), -1) {
			target := page
			if strings.Contains(found[1], "://") {
				continue
			} else if found[1] != "" {
				target = filepath.Join(filepath.Dir(page), found[1])
			}
			if _, err := os.Stat(filepath.Join(root, target)); err != nil ||
				(found[2] != "" && !slices.Contains(anchors(read(target)), found[2])) {
				t.Errorf("%s: %s leads nowhere", page, found[0])
			}
		}
	}
}

func TestTheIndexListsEveryPage(t *testing.T) {
	const index = "docs/README.md"
	for _, page := range pages() {
		if page != index && !strings.Contains(read(index), "("+strings.TrimPrefix(page, "docs/")+")") {
			t.Errorf("%s does not list %s", index, page)
		}
	}
}
