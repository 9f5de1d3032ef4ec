package facts

import (
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
)

// EncodeConfig leaves out the zero config, which a service has before the first one is applied.
func EncodeConfig(c config.Config) *ebbv1.Config {
	if c.Policy == "" {
		return nil
	}
	return codec.EncodeConfig(c)
}

// DecodeConfig returns the zero config for one that was left out.
func DecodeConfig(c *ebbv1.Config) config.Config {
	if c == nil {
		return config.Config{}
	}
	return codec.DecodeConfig(c)
}
