// Package awsauth reads aws-auth ConfigMaps, and adds and removes entries of
// mapRoles while leaving every other byte as it is.
package awsauth

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// NodeUsername is the template that EKS documents for nodes.
const NodeUsername = "system:node:{{EC2PrivateDNSName}}"

// An Entry maps an IAM role to a Kubernetes user.
type Entry struct {
	RoleARN  string   `json:"rolearn"`
	Username string   `json:"username"`
	Groups   []string `json:"groups"`
}

// NodeEntry is the entry that lets a role's instances join.
func NodeEntry(roleARN string) Entry {
	return Entry{roleARN, NodeUsername, []string{"system:bootstrappers", "system:nodes"}}
}

// line is the entry in JSON, which is YAML in block and flow style alike.
func (e Entry) line() string {
	encoded, _ := json.Marshal(e) // strings only
	return string(encoded)
}

// parseList returns the list in mapRoles, or nil if that holds nothing.
func parseList(mapRoles string) (*yaml.Node, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(mapRoles), &document); err != nil {
		return nil, fmt.Errorf("aws-auth's mapRoles does not parse: %w", err)
	}
	switch {
	case len(document.Content) == 0:
		return nil, nil
	case document.Content[0].Kind != yaml.SequenceNode:
		return nil, errors.New("aws-auth's mapRoles is not a list")
	}
	return document.Content[0], nil
}

// decode goes through JSON, as the authenticator does, so keys match in any letter case.
func decode(node *yaml.Node) (entry Entry) {
	var fields map[string]any
	if node.Decode(&fields) == nil {
		encoded, _ := json.Marshal(fields)
		_ = json.Unmarshal(encoded, &entry) // a field of the wrong type stays empty
	}
	return entry
}

// Entries returns the entries of mapRoles, in order.
func Entries(mapRoles string) ([]Entry, error) {
	list, err := parseList(mapRoles)
	if list == nil {
		return nil, err
	}
	var entries []Entry
	for _, node := range list.Content {
		entries = append(entries, decode(node))
	}
	return entries, nil
}

// Append adds an entry at the end of mapRoles.
func Append(mapRoles string, entry Entry) (string, error) {
	list, err := parseList(mapRoles)
	if err != nil {
		return "", err
	}
	var appended string
	if list != nil && list.Style&yaml.FlowStyle != 0 {
		end := strings.LastIndexByte(mapRoles, ']')
		appended = mapRoles[:end] + strings.Repeat(",", min(len(list.Content), 1)) + entry.line() + mapRoles[end:]
	} else {
		item := "- " + entry.line()
		if list != nil {
			item = strings.Repeat(" ", list.Column-1) + item
		}
		if appended = mapRoles + "\n" + item; mapRoles == "" || strings.HasSuffix(mapRoles, "\n") {
			appended = mapRoles + item + "\n"
		}
	}
	// A mistake here would lock every node out, so the result is read back.
	before, _ := Entries(mapRoles)
	if after, _ := Entries(appended); !sameEntries(after, append(before, entry)) {
		return "", errors.New("aws-auth's mapRoles is laid out in a way that an entry cannot safely be added to; write it as a plain YAML list")
	}
	return appended, nil
}

// Remove takes out the entries that match. It undoes Append exactly, unless
// someone has reformatted the list since.
func Remove(mapRoles string, matches func(Entry) bool) (string, error) {
	entries, err := Entries(mapRoles)
	kept := slices.DeleteFunc(slices.Clone(entries), matches)
	if err != nil || len(kept) == len(entries) {
		return mapRoles, err
	}
	text := mapRoles
	for _, entry := range entries {
		if matches(entry) {
			text = cut(text, entry.line())
		}
	}
	if after, err := Entries(text); err == nil && sameEntries(after, kept) {
		return text, nil
	}
	list, _ := parseList(mapRoles)
	list.Content = slices.DeleteFunc(list.Content, func(node *yaml.Node) bool { return matches(decode(node)) })
	encoded, err := yaml.Marshal(list)
	return string(encoded), err
}

func cut(text, line string) string {
	before, after, found := strings.Cut(text, line)
	start, inBlock := strings.CutSuffix(before, "- ")
	start = strings.TrimRight(start, " ")
	switch {
	case !found:
		return text
	case inBlock && after == "":
		return strings.TrimSuffix(start, "\n")
	case inBlock:
		return start + strings.TrimPrefix(after, "\n")
	case strings.HasSuffix(before, ","):
		return strings.TrimSuffix(before, ",") + after
	}
	return before + strings.TrimPrefix(after, ",")
}

func sameEntries(a, b []Entry) bool {
	return slices.EqualFunc(a, b, func(x, y Entry) bool {
		return x.RoleARN == y.RoleARN && x.Username == y.Username && slices.Equal(x.Groups, y.Groups)
	})
}
