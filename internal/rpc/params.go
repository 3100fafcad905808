package rpc

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"sylph-sbx/internal/text"
)

// method is a row of the table that both dispatches and is the schema.
type method struct {
	Description string            `json:"description"`
	Params      map[string]string `json:"params"` // each with its JSON type
	Required    []string          `json:"required"`

	order []string // of params that are given by position
	slow  bool     // it runs a job
	call  func(context.Context, json.RawMessage) (json.RawMessage, error)
}

// define reads a method's params off the struct that its function takes. A
// string is required unless tagged; the rest have defaults.
func define[P, R any](description string, run func(context.Context, P) (R, error)) method {
	m := method{Description: description, Params: map[string]string{}, Required: []string{}}
	types := map[reflect.Kind]string{reflect.String: "string", reflect.Uint: "integer", reflect.Bool: "boolean", reflect.Float64: "number"}
	for field := range reflect.TypeFor[P]().Fields() {
		name := field.Tag.Get("json")
		m.order, m.Params[name] = append(m.order, name), types[field.Type.Kind()]
		if field.Type.Kind() == reflect.String && field.Tag.Get("rpc") != "optional" {
			m.Required = append(m.Required, name)
		}
	}
	m.call = func(ctx context.Context, given json.RawMessage) (json.RawMessage, error) {
		var params P
		if err := m.decode(given, reflect.ValueOf(&params).Elem()); err != nil {
			return nil, err
		}
		result, err := run(ctx, params)
		if err != nil {
			return nil, err
		}
		return json.Marshal(result)
	}
	return m
}

func (m method) runsJob() method {
	m.slow = true
	return m
}

// decode fills the fields of params.
func (m method) decode(given json.RawMessage, params reflect.Value) error {
	values, err := m.byName(given)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		index := slices.Index(m.order, name)
		if index < 0 {
			name = text.Line(name, 80)
			return faultf(invalidParams, "there is no param %q%s", name, text.Suggest(name, m.order))
		}
		if json.Unmarshal(values[name], params.Field(index).Addr().Interface()) != nil {
			wanted := map[string]string{"string": "a string", "integer": "a whole number, 0 or more", "boolean": "true or false", "number": "a number"}
			return faultf(invalidParams, "%q must be %s", name, wanted[m.Params[name]])
		}
	}
	for _, name := range m.Required {
		if params.Field(slices.Index(m.order, name)).IsZero() {
			return faultf(invalidParams, "%q is required", name)
		}
	}
	return nil
}

func (m method) byName(given json.RawMessage) (map[string]json.RawMessage, error) {
	values := map[string]json.RawMessage{}
	var list []json.RawMessage
	if len(given) == 0 {
		return values, nil
	}
	if json.Unmarshal(given, &list) != nil {
		return values, json.Unmarshal(given, &values)
	}
	if len(list) > len(m.order) {
		return nil, faultf(invalidParams, "there are %d params, and the method takes %d", len(list), len(m.order))
	}
	for i, value := range list {
		values[m.order[i]] = value
	}
	return values, nil
}
