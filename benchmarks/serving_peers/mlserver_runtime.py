import network
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceRequest, InferenceResponse


class Letter(MLModel):
    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        classes = network.predict(NumpyCodec.decode_input(payload.inputs[0]))
        output = NumpyCodec.encode_output("prediction", classes)
        return InferenceResponse(model_name=self.name, outputs=[output])
