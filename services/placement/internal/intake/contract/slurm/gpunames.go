package slurm

import (
	"slices"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

var (
	// aboutGPUs matches the words with which sites name a kind of GPU, or its memory.
	aboutGPUs = lazy.Regexp(`(?i)gpu|vram|cuda|rocm|nvidia|nvlink|sxm|tesla|geforce|quadro|titan|[gr]tx|` +
		`radeon|instinct|gaudi|kepler|maxwell|pascal|volta|turing|ampere|lovelace|hopper|blackwell|` +
		`(^|[^a-z0-9])(ada|mig|(mi|gh|gb|gfx|sm_?|cc)\d+|[abhklmptv]\d+|[1-5]0[5-9]0(\D|$)|\d{1,3}gb?([^a-z]|$))`)

	gigabytes = lazy.Regexp(`^(\d\d)g?$`)
)

// respelled reads a site's own name for a GPU model, such as v100-32g, volta32gb or gpu80, if a pool is of that model.
func respelled(s *cluster.State, name string) (_ work.Models, found bool) {
	name = strings.NewReplacer("volta", "v100-", "gpu", "gpu-", "vram", "vram-").Replace(strings.ToLower(name))
	var words []string
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return strings.ContainsRune("-_:", r) }) {
		if match := gigabytes().FindStringSubmatch(word); match != nil {
			words = append(words, match[1]+"gb")
		} else if word != "gpu" && word != "vram" {
			words = append(words, word)
		}
	}
	models := work.Models(strings.Join(words, "-"))
	return models, models != "" && slices.ContainsFunc(s.OfferedPools(), models.Accepts)
}
