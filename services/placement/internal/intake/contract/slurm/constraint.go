package slurm

import (
	"errors"
	"slices"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
)

// maxAlternatives bounds the ways in which a node may satisfy a constraint.
const maxAlternatives = 64

var (
	// A count after a feature, as in a100*2, is dropped: all the job's nodes get the feature.
	constraintToken = lazy.Regexp(`^\s*(?:([\w.+@:=/-]+)(?:\*\d+)?|([&|,()\[\]])(?:\*\d+)?)\s*`)

	errConstraint = errors.New("expected features joined by & or |, such as a100|h100 or (a100|h100)&ib")
	errTooComplex = errors.New("expected fewer alternatives")
)

// parseConstraint returns the alternatives of a --constraint. A node must have every feature of one of them.
func parseConstraint(text string) ([][]string, error) {
	var p constraintParser
	for text != "" {
		match := constraintToken().FindStringSubmatch(text)
		if match == nil {
			return nil, errConstraint
		}
		p.tokens, text = append(p.tokens, match[1]+match[2]), text[len(match[0]):]
	}
	return p.expression("")
}

type constraintParser struct{ tokens []string }

// take returns nothing at the end.
func (p *constraintParser) take() (token string) {
	if len(p.tokens) > 0 {
		token, p.tokens = p.tokens[0], p.tokens[1:]
	}
	return token
}

// expression reads up to a closing token. As in Slurm, & and | apply from left to right.
func (p *constraintParser) expression(closing string) ([][]string, error) {
	left, err := p.operand()
	for err == nil {
		operator := p.take()
		if operator == closing {
			return left, nil
		}
		var right [][]string
		right, err = p.operand()
		switch operator {
		case "|":
			left = append(left, right...)
		case "&", ",":
			left = product(left, right)
		default:
			return nil, errConstraint
		}
		if len(left) > maxAlternatives {
			return nil, errTooComplex
		}
	}
	return nil, err
}

func (p *constraintParser) operand() ([][]string, error) {
	switch token := p.take(); {
	case token == "(":
		return p.expression(")")
	case token == "[":
		return p.expression("]")
	case strings.Contains("&|,)]", token):
		return nil, errConstraint
	default:
		return [][]string{{token}}, nil
	}
}

func product(left, right [][]string) (both [][]string) {
	for _, a := range left {
		for _, b := range right {
			both = append(both, slices.Concat(a, b))
		}
	}
	return both
}
