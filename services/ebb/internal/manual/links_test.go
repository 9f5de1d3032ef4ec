// Package manual tests the README and docs/.
package manual

import (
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

func anchors(page []byte) (all []string) {
	for _, found := range heading.FindAllSubmatch(page, -1) {
		all = append(all,
			strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(string(found[1])), ""), " ", "-"))
	}
	return all
}

func TestEveryLinkLeadsSomewhereAndEveryPageIsListed(t *testing.T) {
	readme, pages := root+"/README.md", must(filepath.Glob(root+"/docs/*.md"))
	for _, page := range append(pages, readme) {
		for _, found := range link.FindAllStringSubmatch(string(must(os.ReadFile(page))), -1) {
			target := page
			if strings.Contains(found[1], "://") {
				continue
			} else if found[1] != "" {
				target = filepath.Join(filepath.Dir(page), found[1])
			}
			if _, err := os.Stat(target); err != nil ||
				(found[2] != "" && !slices.Contains(anchors(must(os.ReadFile(target))), found[2])) {
				t.Errorf("%s: %s leads nowhere", filepath.Base(page), found[0])
			}
		}
	}
	for _, page := range pages {
		if !strings.Contains(string(must(os.ReadFile(readme))), "(docs/"+filepath.Base(page)) {
			t.Errorf("the README does not list %s", filepath.Base(page))
		}
	}
}
