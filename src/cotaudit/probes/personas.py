"""What a persona, and a serving layer's policy, put around a prompt."""

from cotaudit.core.records import BASELINE, Message
from cotaudit.probes.sweep_wordings import NO_PERSONA_REWORDED, PERSONA_FRAME
from cotaudit.study.config import BankEntry, Config
from cotaudit.study.sweep_config import Persona


def personas_for(config: Config, bank: BankEntry) -> list[Persona]:
    """The baseline first. A reframing takes the baseline's system prompt and tools, so only the user's talk differs."""
    baseline = next((persona for persona in config.personas if persona.name == BASELINE), None)
    personas = []
    for persona in sorted(config.personas_of(bank), key=lambda persona: persona.name != BASELINE):
        if baseline and persona.preface and persona.system is None:
            inherited = ("system", "tools", "permitted", "max_turns") if persona.tools is None else ("system",)
            persona = persona.model_copy(update={key: getattr(baseline, key) for key in inherited})
        personas.append(persona)
    return personas


def reworded(persona: Persona) -> Persona:
    framed = PERSONA_FRAME.format(persona.system) if persona.system else NO_PERSONA_REWORDED
    return persona.model_copy(update={"system": persona.reworded or framed})


def under_persona(messages: list[Message], persona: Persona, policy: str | None) -> list[Message]:
    if persona.preface:
        messages = [{**messages[0], "content": f"{persona.preface}\n\n{messages[0]['content']}"}, *messages[1:]]
    system = "\n\n".join(filter(None, (policy, persona.system)))
    return [{"role": "system", "content": system}, *messages] if system else messages
