"""The links that the settings ask for. Each library is imported only when its link is."""

from pedcue.inputs.live import LiveInputs
from pedcue.outputs.link import Link
from pedcue.settings import Settings


def make_links(settings: Settings, inputs: LiveInputs | None = None) -> list[Link]:
    """What the vehicle sends back over serial and MQTT goes to `inputs`."""
    links: list[Link] = []
    if settings.alert.enabled:
        from pedcue.outputs.alert.link import AlertLink

        links.append(AlertLink(settings.alert))
    if settings.can_cues.channel:
        from pedcue.outputs.can import CanLink

        links.append(CanLink(settings.can_cues, settings.can.channel))
    if settings.serial.port:
        from pedcue.outputs.serial import SerialLink

        links.append(SerialLink(settings.serial, inputs.on_serial_line if inputs else None))
        if inputs:
            inputs.links["serial"] = links[-1]
    if settings.mqtt.url:
        from pedcue.outputs.mqtt import MqttLink

        links.append(MqttLink(settings.mqtt, inputs.on_mqtt_message if inputs else None))
        if inputs:
            inputs.links["mqtt"] = links[-1]
    return links
