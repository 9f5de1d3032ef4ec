//go:build !client

package cli

import (
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/input/clusterfile"
	"github.com/ebb-scheduler/ebb/services/placement"
)

// readConfig reads and checks a cluster.yaml.
func readConfig(path string) ([]byte, config.Config, error) {
	document, err := readConfigText(path)
	if err != nil {
		return nil, config.Config{}, err
	}
	parsed, err := parseConfig(path, document)
	return document, parsed, err
}

func checkConfig(path string, document []byte) error {
	_, err := parseConfig(path, document)
	return err
}

// parseConfig begins each line of its error with the file's name.
func parseConfig(path string, document []byte) (config.Config, error) {
	parsed, err := clusterfile.Parse(document, placement.Policies()...)
	if err != nil {
		return parsed, refusal.Invalid.Errorf("%s: %s", path, strings.ReplaceAll(err.Error(), "\n", "\n     "+path+": "))
	}
	return parsed, nil
}
