# Table 2 of Sancheti and Rudinger (2022). Add your own under `prompt_formats` in a config.
sequence:
  opening: "here is a sequence of events that happen while {scenario}:"
expect:
  opening: "these are the things that happen when you {plain}:"
ordered:
  opening: "here is an ordered sequence of events that occur when you {plain}:"
describe:
  opening: "describe {scenario} in small sequences of short sentences:"
direct:
  opening: "{scenario}:"
tokens:
  opening: "<SCR> {scenario} <ESCR>:"
  tokens: [<SCR>, <ESCR>]
alltokens:
  opening: "<SCR> {scenario} <ESCR>:"
  event_tags: [<BEVENT>, <EEVENT>]
  tokens: [<SCR>, <ESCR>, <BEVENT>, <EEVENT>]
